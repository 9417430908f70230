"""Print Python and each dependency in setup.cfg, pinned to its oldest supported version."""

from configparser import ConfigParser

config = ConfigParser()
config.read("setup.cfg")
options = config["options"]
for requirement in ["python" + options["python_requires"], *options["install_requires"].split()]:
    name, versions = requirement.split(">=")
    print(f"{name}=={versions.partition(',')[0]}")
