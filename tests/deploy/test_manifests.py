"""What can be checked without systemd running, a Docker engine or a cluster."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from ruamel.yaml import YAML

from cronium_lint.cli import cronium as entry_point
from tests.support.peers import PROJECT

DEPLOY = PROJECT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


def manifest(kind):
    yaml, folder = YAML(typ="safe"), DEPLOY / "kubernetes"
    files = yaml.load(folder / "kustomization.yaml")["resources"]
    return next(one for file in files for one in yaml.load_all(folder / file) if one["kind"] == kind)


DISPATCHER = manifest("Deployment")["spec"]["template"]
WATCH = manifest("CronJob")["spec"]["jobTemplate"]["spec"]["template"]


def parsed(name, *arguments):
    return (
        entry_point.get_command(click.Context(entry_point), name).make_context(name, list(arguments)).params
    )


def test_systemd_accepts_the_units(tmp_path):
    if not (analyze := shutil.which("systemd-analyze")):
        pytest.skip("needs systemd")
    units = []
    for unit in (DEPLOY / "systemd").iterdir():
        units.append(tmp_path / unit.name)
        units[-1].write_text(unit.read_text().replace("/opt/cronium/bin", str(Path(sys.executable).parent)))

    done = subprocess.run([analyze, "verify", *units], capture_output=True, text=True)

    assert (done.returncode, [line for line in done.stderr.splitlines() if "cronium" in line]) == (0, [])


def test_each_way_of_starting_the_dispatcher_listens_where_it_is_probed():
    unit = re.search(r"ExecStart=\S+ (.*)", (DEPLOY / "systemd/cronium.service").read_text())[1].split()
    image = json.loads(re.search(r"(?m)^CMD (.*)", DOCKERFILE)[1])
    [container] = DISPATCHER["spec"]["containers"]

    assert parsed(*unit)["listen"][0] == "127.0.0.1"
    assert f"EXPOSE {parsed(*image)['listen'][1]}\n" in DOCKERFILE
    assert parsed(*container["args"])["listen"] == ("0.0.0.0", container["ports"][0]["containerPort"])


@pytest.mark.parametrize("pod", [DISPATCHER, WATCH], ids=["dispatcher", "watch"])
def test_a_pod_keeps_the_images_ledger_and_cache_on_the_volume_as_its_user(pod):
    spec, claim = pod["spec"], manifest("PersistentVolumeClaim")["metadata"]["name"]
    [volume] = (
        one["name"] for one in spec["volumes"] if one.get("persistentVolumeClaim") == {"claimName": claim}
    )
    [folder] = (one["mountPath"] for one in spec["containers"][0]["volumeMounts"] if one["name"] == volume)

    for variable in ("CRONIUM_STATE", "XDG_CACHE_HOME"):
        assert f"{variable}={folder}/" in DOCKERFILE
    assert int(re.search(r"(?m)^USER (\d+)", DOCKERFILE)[1]) == spec["securityContext"]["runAsUser"] != 0


def test_a_failing_ledger_makes_the_pod_unready_but_does_not_restart_it():
    [container] = DISPATCHER["spec"]["containers"]
    probes = ("startupProbe", "livenessProbe", "readinessProbe")

    assert [container[probe]["httpGet"]["path"] for probe in probes] == ["/livez", "/livez", "/healthz"]


def test_the_service_leads_only_to_the_dispatcher():
    selector = manifest("Service")["spec"]["selector"].items()

    assert [selector <= pod["metadata"]["labels"].items() for pod in (DISPATCHER, WATCH)] == [True, False]


def test_the_watch_job_fails_only_when_it_could_not_run(world):
    command = WATCH["spec"]["containers"][0]["command"]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.run(command, env=environment).returncode != 0

    world.clock.set("2020-01-01 00:00")  # so that by the real clock its runs are missing
    world.start("'0 2 * * *'")
    done = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert (done.returncode, "did-not-run" in done.stdout) == (0, True), done.stderr
