"""Run Home Assistant's core with MQTT and statestream, under a Python that has it installed.

python home_assistant.py FOLDER BROKER_PORT HTTP_PORT
"""

import asyncio
import sys

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.components import mqtt
from homeassistant.setup import async_setup_component

HOST = "127.0.0.1"


async def run(folder, broker_port, http_port):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    config = {
        "http": {"server_host": HOST, "server_port": int(http_port)},
        "mqtt_statestream": {"base_topic": "ha"},
    }
    assert await async_setup_component(hass, "http", config)
    entry = config_entries.ConfigEntry(
        domain="mqtt",
        title="broker",
        data={"broker": HOST, "port": int(broker_port)},
        options={},
        source="user",
        version=1,
        minor_version=2,
        unique_id=None,
        discovery_keys={},
        subentries_data=None,
    )
    await hass.config_entries.async_add(entry)
    assert await async_setup_component(hass, "mqtt_statestream", config)

    async def tell_of_removal(event):
        if event.data["new_state"] is None:
            entity = event.data["entity_id"].replace(".", "/")
            await mqtt.async_publish(hass, f"ha/{entity}/state", "removed")

    hass.bus.async_listen("state_changed", tell_of_removal)
    await hass.async_run()


if __name__ == "__main__":
    asyncio.run(run(*sys.argv[1:]))
