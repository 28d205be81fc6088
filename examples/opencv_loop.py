"""Classify a camera or a video with OpenCV: python opencv_loop.py MODEL 0 (or a file's name)."""

import sys

import cv2

import t3a

model, source = sys.argv[1:]
capture = cv2.VideoCapture(int(source) if source.isdigit() else source)
if not capture.isOpened():
    sys.exit(f"cannot open {source}")

with t3a.Runtime(model, state="results") as runtime:
    gate = runtime.stream("gate", min_confidence=0.6)
    while True:
        ok, frame = capture.read()
        if not ok:
            break
        seen = gate.classify(frame, color="bgr")
        print(seen.label, f"{seen.confidence:.2f}", "uncertain" if seen.uncertain else "")
capture.release()
