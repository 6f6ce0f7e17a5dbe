"""Writes PETS as a MOTChallenge sequence, which the trainer reads."""

import argparse
import shutil
from pathlib import Path

from PIL import Image

from benchmarks.footage import pets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, footage = parser.parse_args().folder, pets()
    for name in ("img1", "gt"):
        (folder / name).mkdir(parents=True)
    for number, frame in enumerate(footage.frames(), 1):
        Image.fromarray(frame).save(folder / "img1" / f"{number:06}.jpg", quality=95)
    height, width, _ = frame.shape
    (folder / "seqinfo.ini").write_text(f"[Sequence]\nframeRate=7\nimWidth={width}\nimHeight={height}\n")
    shutil.copyfile(footage.path.with_name("gt.txt"), folder / "gt/gt.txt")


if __name__ == "__main__":
    main()
