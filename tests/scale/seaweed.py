"""A real S3 server on loopback."""

import json
import os
import random
import shutil
import socket
import subprocess
from contextlib import suppress

import s3fs

from tests.support import ROOT, wait_until

KEY, SECRET = "dummy-key-id", "dummy-secret"


def free_ports(count):
    """Below the range that outgoing connections take, so that they are still free at a restart."""
    ports = []
    while len(ports) < count:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := random.randrange(12000, 30000))):
            ports += [port] * (port not in ports)
    return ports


class Seaweed:
    program = shutil.which("weed", path=f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")

    def __init__(self, folder):
        names = [
            f"{role}.port{kind}" for role in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        self.folder, self.ports, self.process = folder, dict(zip(names, free_ports(8), strict=True)), None
        endpoint = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.environment = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_DEFAULT_REGION": "us-east-1",
        }
        patience = {
            "retries": {"max_attempts": 6},
            "read_timeout": 10,
        }  # the server fails a write now and then
        self.client = s3fs.S3FileSystem(
            key=KEY, secret=SECRET, endpoint_url=endpoint, use_listings_cache=False, config_kwargs=patience
        )
        user = {
            "name": "tests",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin"],
        }
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()
        s3fs.S3FileSystem.clear_instance_cache()

    def start(self):
        options = {
            **self.ports,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": self.folder,
            "s3.config": self.folder / "users.json",
            "s3.port.iceberg": 0,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "master.electionTimeout": "1s",
            "volume.max": 20,
            "volume.minFreeSpace": "100MiB",
        }
        command = [self.program, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)
        wait_until(self._takes_objects, seconds=120)

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _takes_objects(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(Exception):
            socket.create_connection(("127.0.0.1", self.ports["s3.port"])).close()
            self.client.makedirs("data", exist_ok=True)
            self.client.pipe_file("data/ready", b"yes" * 1000)
            return self.client.cat_file("data/ready")
        return False

    def upload(self, folder, prefix):
        files = (path for path in folder.rglob("*") if path.is_file())
        self.client.pipe(
            {f"data/{prefix}/{path.relative_to(folder)}": path.read_bytes() for path in files}, batch_size=8
        )
        return f"s3://data/{prefix}"

    def contents(self, location):
        prefix = location.removeprefix("s3://") + "/"
        names = [name for name in self.client.find(prefix) if "/.datatool/" not in name]
        return {name.removeprefix(prefix): self.client.cat_file(name) for name in names}
