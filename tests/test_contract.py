import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_protos_are_clean_under_buf(tool):
    for check in ["lint"], ["format", "--diff", "--exit-code"]:
        done = subprocess.run([tool("buf"), *check], cwd=ROOT / "protos", capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_generated_code_is_current(tmp_path):
    subprocess.run(
        ["make", "protos", f"GENERATED={tmp_path}", f"BIN={sysconfig.get_path('scripts')}"],
        cwd=ROOT,
        check=True,
    )
    fresh, committed = (
        {path.name: path.read_text() for path in folder.glob("resight/v1/*_pb2*")}
        for folder in (tmp_path, ROOT / "services")
    )
    assert fresh == committed, "run `make protos`"
