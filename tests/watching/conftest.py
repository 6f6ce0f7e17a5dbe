import pytest

from tests.scenes import BLUE, RED, draw, write_video


@pytest.fixture(scope="session")
def video(tmp_path_factory):
    """Red passes above, and blue a moment later below. Each is revised at least once."""
    frames = (draw((RED, 20 + 8 * n, 40), *[(BLUE, 8 * n, 150)] * (n > 2)) for n in range(14))
    return write_video(tmp_path_factory.mktemp("watching") / "passers.mp4", frames, rate=5)
