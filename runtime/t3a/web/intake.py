"""Posted frames: a bounded queue in front of the observer and the cameras, and answers that can be asked for again."""

import asyncio
import hashlib
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from datetime import datetime

from fastapi import HTTPException, Request

from t3a.base.errors import InputError
from t3a.engine.cameras.camera import Answer
from t3a.engine.pipeline import Pipeline
from t3a.engine.stream import prediction_of
from t3a.media import Crop
from t3a.media.box import Detection
from t3a.media.visit_picture import kept_of
from t3a.store.idempotency import Receipt
from t3a.web.folder import Folder
from t3a.web.messages import RETRY, announced_size, read_body
from t3a.web.schemas import Prediction

MAX_WAITING = 64  # frames; or four for each worker, if that is more
MAX_WAITING_BYTES = 512 << 20

Boxes = tuple[Detection, ...] | None


class Intake:
    def __init__(self, pipeline: Pipeline, folder: Folder) -> None:
        self.waiting, self.classified = 0, Counter[str]()
        self._pipeline, self._cameras, self._folder = pipeline, pipeline.cameras, folder
        self._pool = ThreadPoolExecutor(pipeline.observer.workers, thread_name_prefix="t3a-worker")
        self.room, self._bytes = max(MAX_WAITING, 4 * pipeline.observer.workers), 0
        self._repeats = [threading.Lock() for _ in range(1024)]  # a repeat waits for the request that it repeats

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)  # the server has stopped, so nobody waits for those

    async def take(self, request: Request, camera: str, time: datetime | None, boxes: Boxes, key: str | None) -> str:
        """Return the answer as JSON. Call it on the event loop, which alone keeps the counts."""
        size = announced_size(request)
        if self.waiting >= self.room or self._bytes + size > MAX_WAITING_BYTES:
            raise HTTPException(503, f"the queue is full, with {self.waiting} frames; send this one again", RETRY)
        self.waiting, self._bytes = self.waiting + 1, self._bytes + size
        try:
            picture = await read_body(request)
            self._bytes, size = self._bytes - size + len(picture), len(picture)
            job = self._pool.submit(self._answer, camera, picture, time, boxes, key)
            answer, taught = await asyncio.wrap_future(job)
        finally:
            self.waiting, self._bytes = self.waiting - 1, self._bytes - size
        if taught:
            self.classified[taught] += 1
        return answer

    def _answer(
        self, camera: str, picture: bytes, time: datetime | None, boxes: Boxes, key: str | None
    ) -> tuple[str, str | None]:
        """Return the answer and, unless it is a repeat, the camera's name as it is stored."""
        asked = f"{time}{'' if boxes is None else boxes}\n"
        digest = hashlib.sha256(asked.encode() + picture).hexdigest()[:24] if key else ""
        with self._repeats[hash(key) % len(self._repeats)] if key else nullcontext():
            record = self._cameras.record(camera)
            camera, settings = (record.name, record.settings) if record else (camera, {})
            if key and (earlier := self._cameras.receipt(camera, key)):
                if earlier.digest != digest:
                    raise InputError(
                        f"camera {camera!r} has had the Idempotency-Key {key!r} with another picture, time or boxes; "
                        "give each frame its own"
                    )
                return earlier.answer, None
            crop = Crop.parse(settings.get("crop"))
            seen = self._pipeline.observer.observe(picture, time, crop=crop, detections=boxes)
            if record is None:  # only now, so that a picture that is refused leaves no camera behind
                self._cameras.open(camera, None, crop=None)

            def worded(answer: Answer) -> str:
                return Prediction.of(prediction_of(answer, seen)).model_dump_json()

            receipt = (lambda answer: Receipt(key, digest, worded(answer))) if key else None
            options = {"min_confidence": settings.get("min_confidence"), "picture": lambda: kept_of(picture, crop)}
            answer = self._pipeline.answer(camera, seen, lambda: picture, crop, boxes, receipt=receipt, **options)
            self._folder.posted()
            return worded(answer), camera
