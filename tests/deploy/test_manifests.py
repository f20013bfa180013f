"""What can be checked without systemd running, a Docker engine or a cluster."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from cronium_lint.base.settings import SETTING_NAMES, load_settings
from cronium_lint.cli import cronium as entry_point
from tests.support.peers import PROJECT, program

DEPLOY = PROJECT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
IMAGE_COMMAND = json.loads(re.search(r"(?m)^CMD (.*)", DOCKERFILE)[1])
KUSTOMIZATION = YAML(typ="safe").load(DEPLOY / "kubernetes/kustomization.yaml")
CONFIG_MAP = KUSTOMIZATION["configMapGenerator"][0]["literals"]


def manifest(kind):
    yaml, folder = YAML(typ="safe"), DEPLOY / "kubernetes"
    files = KUSTOMIZATION["resources"]
    return next(one for file in files for one in yaml.load_all(folder / file) if one["kind"] == kind)


DISPATCHER = manifest("Deployment")["spec"]["template"]
WATCH = manifest("CronJob")["spec"]["jobTemplate"]["spec"]["template"]


def parsed(name, *arguments):
    return entry_point.get_command(None, name).make_context(name, list(arguments)).params


def settings_of(variables):
    """Return the settings that NAME=VALUE words give."""
    environment = dict(variable.split("=", 1) for variable in variables)
    return load_settings(SETTING_NAMES, {}, None, environment)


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
    unit = settings_of(re.findall(r"CRONIUM_\S+=\S+", (DEPLOY / "systemd/cronium.service").read_text()))
    image = settings_of([f"CRONIUM_LISTEN={parsed(*IMAGE_COMMAND)['listen']}"])
    [container] = DISPATCHER["spec"]["containers"]

    assert (unit.listen.host, image.listen.host) == ("127.0.0.1", "0.0.0.0")
    assert parsed(*container["args"])["listen"] is None  # so the setting counts
    assert f"EXPOSE {image.listen.port}\n" in DOCKERFILE
    assert settings_of(CONFIG_MAP).listen == ("0.0.0.0", container["ports"][0]["containerPort"])


def test_kubernetes_scans():
    assert settings_of(CONFIG_MAP).scan


def test_compose_keeps_what_init_writes_where_both_services_find_it():
    command = [program("docker-compose"), "--file", DEPLOY / "compose.yaml", "config", "--format", "json"]
    services = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["services"]

    assert sorted(services) == ["dispatcher", "watch"]
    for service in services.values():
        [volume] = service["volumes"]
        assert service["environment"]["CRONIUM_CONFIG"].startswith(volume["target"] + "/")
        assert f"WORKDIR {volume['target']}\n" in DOCKERFILE
        assert Path(service["build"]["context"], service["build"]["dockerfile"]) == DEPLOY / "Dockerfile"
    [port] = services["dispatcher"]["ports"]
    assert port["host_ip"] == "127.0.0.1"
    assert f"EXPOSE {port['target']}\n" in DOCKERFILE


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


def test_compose_works_without_the_line_that_a_set_up_without_init_deletes(tmp_path):
    lines = (DEPLOY / "compose.yaml").read_text().splitlines()
    (tmp_path / "compose.yaml").write_text("\n".join(line for line in lines if "CRONIUM_CONFIG" not in line))

    done = subprocess.run([program("docker-compose"), "config"], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
