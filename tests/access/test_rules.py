"""Every call of the contract, over gRPC, with every role and with none."""

import importlib
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

import resight
from resight.access.gate import Caller, Gate
from resight.access.rules import RULES
from resight.access.store import AccessFile
from resight.cluster.access import ClusterTokens
from resight.rpc.methods import METHODS, SERVICES, SHARD_SERVICE
from resight.rpc.server import serving
from tests.serving import new_token

OPERATOR = (
    "ListCameras ListRecordings GetMasks GetRetention Search GetSighting ListSightings Detect Embed "
    "FindRoute ListTravelTimes AddWatch ListWatches RemoveWatch ReadAlerts"
)
ALLOWED = {
    "viewer": "ListCameras ListRecordings GetMasks GetRetention",
    "operator": OPERATOR,
    "ingest": "Upload",
    "admin": f"{OPERATOR} Upload AddCamera RemoveCamera Reembed CreateToken ListTokens RevokeToken ReadAudit "
    "SetTravelTime RemoveTravelTime LearnTravelTimes AddWebhook ListWebhooks RemoveWebhook "
    "Erase SetMasks SetRetention",
    "service": "ListRecordings Search ListSightings Detect Embed Upload Reembed "
    "GetSighting FindRoute LearnTravelTimes AddWatch Erase EraseHere "
    "Scan CountEmbedded ReadSightings ReadRecordings ReadAttempt",
}
# From the folder of protos, so that a new file is walked even if the server has not heard of it.
CALLS = [
    method
    for proto in sorted((Path(__file__).parents[2] / "protos/resight/v1").glob("*.proto"))
    for service in importlib.import_module(
        f"resight.v1.{proto.stem}_pb2"
    ).DESCRIPTOR.services_by_name.values()
    for method in service.methods
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its backend fails every call as a bad request, so that status tells that a call got through."""

    def refuse(request):
        raise resight.InputError("It reached the backend.")

    folder = tmp_path_factory.mktemp("rules")
    tokens = {role: new_token(folder, role) for role in ALLOWED if role != "service"}
    service = ClusterTokens(AccessFile(folder))
    service.tend()
    tokens |= {"service": service.own_secret, "revoked": new_token(folder)}
    resight.open(folder).revoke_token(tokens["revoked"])
    gate = Gate.over(SimpleNamespace(**dict.fromkeys(METHODS, refuse)), folder)
    with (
        serving(gate, "127.0.0.1:0", services=(*SERVICES, SHARD_SERVICE)) as address,
        grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        yield SimpleNamespace(channel=channel, tokens=tokens, gate=gate)


def status_of(channel, path, header=None):
    call = channel.unary_stream(path)(b"", 30, [("authorization", header)] if header else None)
    with suppress(grpc.RpcError):
        list(call)
    return call.code().name


def statuses(server, header):
    return {
        call.name: status_of(server.channel, f"/{call.containing_service.full_name}/{call.name}", header)
        for call in CALLS
    }


@pytest.mark.parametrize("role", ALLOWED)
def test_a_role_may_make_its_calls_and_no_other(server, role):
    answers = statuses(server, f"Bearer {server.tokens[role]}")
    through = {name for name, status in answers.items() if status in ("OK", "INVALID_ARGUMENT")}
    assert through == set(ALLOWED[role].split())
    assert {answers[name] for name in answers.keys() - through} == {"PERMISSION_DENIED"}


def test_no_call_is_open_without_a_valid_token(server):
    admin = server.tokens["admin"]
    forged = admin[:-1] + ("0" if admin[-1] != "0" else "1")
    for header in None, "Bearer ", f"Bearer {forged}", f"Bearer {server.tokens['revoked']}", f"Basic {admin}":
        assert set(statuses(server, header).values()) == {"UNAUTHENTICATED"}


def test_health_is_open_and_reflection_is_only_about_health(server):
    assert status_of(server.channel, "/grpc.health.v1.Health/Check") == "OK"
    reflection = ProtoReflectionDescriptorDatabase(server.channel)
    assert reflection.FindFileContainingSymbol("grpc.health.v1.Health").package == "grpc.health.v1"
    for ask in reflection.get_services, lambda: reflection.FindFileContainingSymbol(SERVICES[0]):
        with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
            ask()


def test_each_call_has_a_rule_and_one_without_is_refused(server):
    assert len(METHODS) == len(CALLS)
    assert METHODS.keys() <= RULES.keys()
    with pytest.raises(resight.AccessError, match="no user's token may"):
        server.gate.call(Caller.local(), "close", None)


def test_a_call_that_takes_a_reason_is_audited():
    for operation, method in METHODS.items():
        if "reason" in method.request.DESCRIPTOR.fields_by_name:
            assert RULES[operation].before or RULES[operation].after, operation
