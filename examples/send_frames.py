"""Sends pictures to Resight as one live camera: python send_frames.py KAFKA CAMERA PICTURE..."""

import sys
import time
from pathlib import Path

from kafka import KafkaProducer

from resight.v1.topics_pb2 import FrameEvent

servers, camera, *pictures = sys.argv[1:]
producer = KafkaProducer(bootstrap_servers=servers)
for picture in pictures:
    event = FrameEvent(format_version=1, source={"camera": camera})
    event.chunk.codec.name = "picture"
    event.chunk.packets.add(data=Path(picture).read_bytes(), capture_time_ns=time.time_ns())
    producer.send("frames", key=camera.encode(), value=event.SerializeToString()).get()
    time.sleep(0.2)
producer.close()
