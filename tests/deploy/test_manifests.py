"""The deployment files against a real API server, and against the code that they start."""

import json
import os
import re
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import msgspec
import pytest
import typer
import yaml
from prometheus_client import REGISTRY

import resight.metrics  # noqa: F401 - fills the registry
from deploy.local.servers import Process, free_port
from resight.bus.kafka import TOPICS
from resight.cli.run import run
from resight.cluster.settings import Settings
from resight.console import CONSOLE_PORT
from resight.rpc.transport import Transport
from resight.vocabulary import PORTS
from tests.waiting import eventually

DEPLOY = Path(__file__).parents[2] / "deploy"


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def check_invocation(arguments, variables):
    app = typer.Typer(add_completion=False)
    app.command()(run)
    command = typer.main.get_command(app)
    known = {option.envvar for option in command.params} | {"RESIGHT_CACHE", "RESIGHT_DATA"}
    known |= {field.encode_name for each in (Settings, Transport) for field in msgspec.structs.fields(each)}
    assert {name for name in variables if name.startswith("RESIGHT_")} <= known
    msgspec.convert(
        {name: text for name, text in variables.items() if name[-3:] != "_CA"}, Settings, strict=False
    )
    transport = msgspec.convert(variables, Transport, strict=False)
    assert transport.allow_plaintext or (transport.tls_cert and transport.tls_key)
    assert arguments[0] == "run"
    return command.make_context("run", arguments[1:]).params["role"]


@pytest.fixture(scope="module", params=["cpu", "gpu"])
def objects(request, tool):
    return list(
        yaml.safe_load_all(output_of(tool("kubectl"), "kustomize", DEPLOY / "kubernetes" / request.param))
    )


@pytest.fixture(scope="module")
def kubectl(tool, tmp_path_factory):
    folder, (store, peers, port) = tmp_path_factory.mktemp("kubernetes"), (free_port() for _ in range(3))
    (folder / "tokens").write_text("token,admin,1,system:masters\n")
    output_of(tool("openssl"), "genrsa", "-out", folder / "key.pem", "2048")
    url = f"http://127.0.0.1:{store}"
    etcd = [tool("etcd"), f"--data-dir={folder}/etcd", f"--listen-peer-urls=http://127.0.0.1:{peers}"]
    etcd += [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
    server = [
        tool("kube-apiserver"),
        f"--etcd-servers={url}",
        f"--cert-dir={folder}",
        f"--secure-port={port}",
    ]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    server += [f"--token-auth-file={folder}/tokens", "--service-account-issuer=test"]
    server += [f"--service-account-{use}-file={folder}/key.pem" for use in ("key", "signing-key")]
    client = [tool("kubectl"), f"--server=https://127.0.0.1:{port}", "--token=token", "--warnings-as-errors"]
    client += [
        f"--certificate-authority={folder}/apiserver.crt",
        f"--cache-dir={folder}",
        f"--kubeconfig={os.devnull}",
    ]
    with ExitStack() as stack:
        stack.enter_context(Process(etcd, folder / "etcd.log", store)).wait_until_open()
        stack.enter_context(Process(server, folder / "server.log", port)).wait_until_open()
        eventually(
            lambda: subprocess.run([*client, "get", "--raw=/readyz"], capture_output=True).returncode == 0
        )
        output_of(*client, "create", "namespace", "resight")
        output_of(*client, "label", "namespace", "resight", "pod-security.kubernetes.io/warn=restricted")
        yield client


def test_an_api_server_takes_them_under_the_restricted_profile(objects, kubectl):
    built_in = [
        each for each in objects if re.fullmatch(r"((apps|policy|\w+\.k8s\.io)/)?v1", each["apiVersion"])
    ]
    answer = output_of(*kubectl, "apply", "--dry-run=server", "-f", "-", input=yaml.safe_dump_all(built_in))
    assert answer.count("created") == len(built_in) > 12


def test_commands_variables_ports_and_users_match_the_code(objects):
    named = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    read = {
        "ingest": set(),
        "detector": {"frames", "files"},
        "embedder": {"tracklets"},
        "matcher": {"sightings", "erasures"},
    }
    for role in PORTS:
        pod = named["StatefulSet" if role == "matcher" else "Deployment", role]["spec"]["template"]
        (container,) = pod["spec"]["containers"]
        variables = dict(named["ConfigMap", container["envFrom"][0]["configMapRef"]["name"]]["data"])
        variables |= {each["name"]: each.get("value", "set later") for each in container["env"]}
        assert check_invocation(container["args"], variables) == role
        ports = {port["name"]: f"0.0.0.0:{port['containerPort']}" for port in container["ports"]}
        assert ports.pop("console", None) == variables.get("RESIGHT_CONSOLE")
        assert ("RESIGHT_CONSOLE" in variables) == (role == "matcher")
        assert ports == {"grpc": variables["RESIGHT_LISTEN"], "metrics": variables["RESIGHT_METRICS"]}
        assert container["readinessProbe"]["httpGet"] == {"path": "/ready", "port": "metrics"}
        assert container["livenessProbe"]["httpGet"] == {"path": "/health", "port": "metrics"}
        mounted = {mount["mountPath"] for mount in container["volumeMounts"]}
        files = [variables[f"RESIGHT_{name}"] for name in ("KAFKA_CA", "TLS_CERT", "TLS_KEY", "TLS_CA")]
        assert {"/cache", *(str(Path(file).parent) for file in files)} <= mounted
        assert ("/data" in mounted) == (role == "matcher")
        for selector in (
            named["PodDisruptionBudget", role]["spec"]["selector"],
            named["NetworkPolicy", "resight"]["spec"]["podSelector"],
        ):
            assert selector["matchLabels"].items() <= pod["metadata"]["labels"].items()
        acls = named["KafkaUser", variables["RESIGHT_KAFKA_USER"]]["spec"]["authorization"]["acls"]
        topics = {
            acl["resource"]["name"]: acl["operations"] for acl in acls if acl["resource"]["type"] == "topic"
        }
        assert topics.keys() == TOPICS.keys()
        assert {topic for topic, allowed in topics.items() if "Read" in allowed} == read[role]


def test_the_compose_file_matches_the_code(tool):
    services = json.loads(
        output_of(tool("docker-compose"), "-f", DEPLOY / "compose.yaml", "config", "--format=json")
    )["services"]
    built_in = dict(re.findall(r"(RESIGHT_(?!KERNELS)\w+)=(\S+)", (DEPLOY / "Dockerfile").read_text()))
    for role in PORTS:
        assert check_invocation(services[role]["command"], built_in | services[role]["environment"]) == role
    ports = [port for service in services.values() for port in service.get("ports", [])]
    published = {(port["host_ip"], int(port["published"])) for port in ports}
    assert published == {("127.0.0.1", PORTS["matcher"]), ("127.0.0.1", CONSOLE_PORT)}


def test_the_services_need_nothing_that_the_images_leave_out():
    left_out = re.findall(r"^\w+$", (DEPLOY / "trainer-only.txt").read_text(), re.MULTILINE)
    required = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(left_out) < {re.match(r"[\w-]+", each)[0] for each in required}
    script = f"""
import importlib, pkgutil, sys
sys.modules.update(dict.fromkeys({left_out}))
import resight
for module in pkgutil.walk_packages(resight.__path__, "resight."):
    if module.name != "resight.__main__":
        importlib.import_module(module.name)
"""
    output_of(sys.executable, "-c", script)


def test_alerts_and_the_dashboard_parse_and_name_real_metrics(tool, tmp_path):
    (group,) = yaml.safe_load((DEPLOY / "monitoring/alerts.yaml").read_text())["groups"]
    panels = json.loads((DEPLOY / "monitoring/dashboard.json").read_text())["panels"]
    group["rules"] += [
        {"record": f"panel{panel['id']}", "expr": panel["targets"][0]["expr"]} for panel in panels
    ]
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump({"groups": [group]}))
    (tmp_path / "prometheus.yaml").write_text("rule_files: [rules.yaml]")
    port = free_port()
    command = [
        tool("prometheus"),
        f"--config.file={tmp_path}/prometheus.yaml",
        f"--storage.tsdb.path={tmp_path}/data",
    ]
    with Process([*command, f"--web.listen-address=127.0.0.1:{port}"], tmp_path / "log", port) as server:
        eventually(lambda: server.child.poll() is not None or "Server is ready" in server.log.read_text())
        assert server.child.poll() is None, server.log.read_text()
    endings = {"counter": "_total", "histogram": "_bucket"}
    real = {family.name + endings.get(family.type, "") for family in REGISTRY.collect()}
    assert {name for rule in group["rules"] for name in re.findall(r"resight_\w+", rule["expr"])} <= real
