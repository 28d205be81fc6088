"""An asyncio service, with aiohttp: python web_service.py MODEL 8080.

curl --data-binary @photo.jpg http://127.0.0.1:8080/cameras/gate
curl -X PUT -d bobcat http://127.0.0.1:8080/cameras/gate/frames/ID
"""

import asyncio
import sys

from aiohttp import web
from aiohttp.typedefs import Handler

import t3a

routes = web.RouteTableDef()


@routes.post("/cameras/{camera}")
async def classify(request: web.Request) -> web.Response:
    name, photo = request.match_info["camera"], await request.read()
    seen = await asyncio.to_thread(lambda: runtime.stream(name).classify(photo))  # off the event loop
    return web.json_response({"id": seen.id, "label": seen.label, "confidence": seen.confidence})


@routes.put("/cameras/{camera}/frames/{id}")
async def correct(request: web.Request) -> web.Response:
    name, frame, label = request.match_info["camera"], request.match_info["id"], await request.text()
    await asyncio.to_thread(lambda: runtime.stream(name).correct(frame, label))
    return web.Response(status=204)


@web.middleware
async def bad_input(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except t3a.InputError as error:
        return web.json_response({"error": str(error)}, status=400)


app = web.Application(middlewares=[bad_input], client_max_size=32 << 20)
app.add_routes(routes)
with t3a.Runtime(sys.argv[1], state="results", threads=1) as runtime:
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[2]))
