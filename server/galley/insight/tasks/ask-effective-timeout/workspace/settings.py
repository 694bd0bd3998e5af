import configparser
import os


def setting(section, key):
    parser = configparser.ConfigParser()
    parser.read(["config/base.ini", f"config/{os.environ.get('STAGE', 'local')}.ini"])
    return int(os.environ.get(f"APP_{section}_{key}".upper(), parser[section][key]))
