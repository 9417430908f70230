"""Print each dependency in setup.cfg, pinned to its oldest supported version."""

from configparser import ConfigParser

config = ConfigParser()
config.read("setup.cfg")
for requirement in config["options"]["install_requires"].split():
    name, versions = requirement.split(">=")
    print(f"{name}=={versions.partition(',')[0]}")
