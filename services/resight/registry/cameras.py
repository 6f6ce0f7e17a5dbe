"""The live cameras that a site has."""

from resight.errors import InputError
from resight.ingest.address import CameraAddress
from resight.names import check_name
from resight.registry.members import present
from resight.registry.store import Store
from resight.v1 import ingest_pb2

CAMERAS = "cameras"


class Cameras:
    def __init__(self, store: Store) -> None:
        self._store = store

    def names(self) -> set[str]:
        return set(self._store.items(CAMERAS))

    def add_camera(self, request: ingest_pb2.AddCameraRequest) -> ingest_pb2.AddCameraResponse:
        if "://" in request.name:  # and an error that quoted it would show its password
            raise InputError("A camera's name comes first, and then its URL.")
        check_name(request.name, of="camera")
        CameraAddress(request.url)
        url = request.url.encode()
        if (
            not self._store.swap(CAMERAS, request.name, None, url)
            and self._store.get(CAMERAS, request.name) != url
        ):
            raise InputError(f"There is a camera {request.name!r} already; remove it to change its URL.")
        return ingest_pb2.AddCameraResponse()

    def list_cameras(self, request: ingest_pb2.ListCamerasRequest) -> ingest_pb2.ListCamerasResponse:
        readers = present(self._store, "ingest").values()
        problems = {name: problem for member in readers for name, problem in member.problems.items()}
        response = ingest_pb2.ListCamerasResponse()
        for name, url in sorted(self._store.items(CAMERAS).items()):
            problem = problems.get(name, "no server is reading it")
            response.cameras.add(
                name=name, origin=CameraAddress(url.decode()).origin, healthy=not problem, problem=problem
            )
        return response

    def remove_camera(self, request: ingest_pb2.RemoveCameraRequest) -> ingest_pb2.RemoveCameraResponse:
        url = self._store.get(CAMERAS, request.name)
        if url is None:
            raise InputError("There is no live camera of that name; see `resight camera list`.")
        self._store.swap(CAMERAS, request.name, url, None)
        return ingest_pb2.RemoveCameraResponse()
