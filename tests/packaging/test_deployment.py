"""The Dockerfile and compose.yaml, as far as they can be checked with no container engine."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distribution

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.programs import ROOT

STEPS = [
    line.split(maxsplit=1) for line in (ROOT / "Dockerfile").read_text().splitlines() if line[:1].isupper()
]
COMPOSE_TEXT = (ROOT / "compose.yaml").read_text()
SERVICES = yaml.safe_load(COMPOSE_TEXT)["services"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def pins(name):
    return dict(re.findall(r"^([\w.-]+)==(\S+)", (ROOT / name).read_text(), re.MULTILINE))


@pytest.mark.parametrize(("file", "group"), [("requirements.txt", "deploy"), ("requirements-dev.txt", "dev")])
def test_the_pins_satisfy_pyproject(file, group):
    project, pinned = PROJECT["project"], pins(file)
    wanted = [
        *project["dependencies"],
        *project["optional-dependencies"]["airflow"],
        *PROJECT["dependency-groups"][group],
    ]
    for requirement in (Requirement(text) for text in wanted if isinstance(text, str)):
        version = pinned.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, f"{requirement}: run `make requirements`"


def test_the_image_has_the_pinned_airflow():
    assert STEPS[0] == [
        "FROM",
        f"apache/airflow:slim-{pins('requirements.txt')['apache-airflow']}-python3.11",
    ]


def test_services_name_only_services_and_volumes_that_exist():
    volumes = yaml.safe_load(COMPOSE_TEXT)["volumes"]
    for service in SERVICES.values():
        for name, need in service.get("depends_on", {}).items():
            assert need["condition"] != "service_healthy" or "healthcheck" in SERVICES[name]
        for origin in (mount.split(":")[0] for mount in service.get("volumes", [])):
            assert origin in volumes or (ROOT / origin).is_dir()
    hosts = set(re.findall(r"(?:@|://)([a-z-]+)[:/](?:\d|airflow)", COMPOSE_TEXT))
    assert hosts - {"localhost"} == {"api-server", "metadata", "redis", "warehouse"} <= SERVICES.keys()


def test_ports_are_published_on_loopback_alone():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}


def test_every_setting_is_one_that_airflow_has():
    core = distribution("apache-airflow-core").locate_file("airflow/config_templates/config.yml")
    celery = distribution("apache-airflow-providers-celery").locate_file(
        "airflow/providers/celery/get_provider_info.py"
    )
    sections = yaml.load(core.read_text(), yaml.CSafeLoader)
    for section, option in re.findall(r"AIRFLOW__(\w+?)__(\w+)", COMPOSE_TEXT):
        if section == "CELERY":
            assert f'"{option.lower()}"' in celery.read_text()
        else:
            assert option.lower() in sections[section.lower()]["options"]


def test_write_env_makes_every_secret_that_compose_needs_and_overwrites_none(tmp_path):
    command = [sys.executable, ROOT / "scripts/write-env"]
    subprocess.run(command, cwd=tmp_path, check=True)
    written = (tmp_path / ".env").read_text()
    assert set(re.findall(r"^\w+", written, re.MULTILINE)) == set(re.findall(r"\$\{(\w+):\?", COMPOSE_TEXT))
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
    assert subprocess.run(command, cwd=tmp_path).returncode == 1
    assert (tmp_path / ".env").read_text() == written


@pytest.mark.slow
@pytest.mark.timeout(1500)
@pytest.mark.parametrize("pip", ["uv pip", pytest.param("python -m pip", marks=pytest.mark.extended)])
def test_the_dockerfiles_steps_in_a_clean_environment(pip, environment, checkout):
    sent = re.findall(r"^!(\S+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    if pip != "uv pip":
        environment.install("pip")
    for instruction, argument in STEPS:
        if instruction == "COPY":
            *origins, target = (word for word in shlex.split(argument) if not word.startswith("--"))
            for origin in origins:
                assert origin.split("/")[0] in sent
                if (checkout / origin).is_dir():
                    shutil.copytree(checkout / origin, environment.project / target, symlinks=True)
                else:
                    (environment.project / target).mkdir(exist_ok=True)
                    shutil.copy(checkout / origin, environment.project / target)
        elif instruction == "RUN":
            environment.run("sh", "-ec", argument.replace("pip install --no-cache-dir", f"{pip} install"))

    environment.run("uv", "pip", "check")
    assert "shop" in environment.run("sh", "-ec", "recrawl check 2>&1")
    parsed = environment.parse_dags()
    assert (parsed["errors"], "recrawl_shop" in parsed["dags"]) == ({}, True)
    settings = SERVICES["worker"]["environment"]
    environment.variables |= {
        name: settings[name] for name in ("AIRFLOW__CORE__EXECUTOR", "AIRFLOW__CORE__AUTH_MANAGER")
    }
    assert "recrawl" in environment.run("airflow", "plugins")
    environment.run("python", "-c", "import airflow.providers.celery.executors.celery_executor")
