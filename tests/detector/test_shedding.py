from resight.detector.shedding import Shedder
from resight.v1.topics_pb2 import FrameEvent


def test_late_video_hurries_then_skips_until_a_recent_keyframe():
    shedder, outcomes = Shedder(60), []
    for lag, keyframe in [
        (1, True),
        (3, False),
        (61, False),
        (30, True),
        (10, False),
        (10, True),
        (1, False),
    ]:
        chunk = {"codec": {"name": "h264"} if keyframe else None, "packets": [{}]}
        event = shedder.admit(FrameEvent(source={"camera": "gate"}, chunk=chunk), lag)
        outcomes.append(None if event is None else "end" if event.HasField("end") else event.hurry)
    assert outcomes == [False, True, "end", None, None, True, False]
