from reedbed._conventions.kinds import kind_of


def test_kinds_come_from_units_then_names_and_unknowns_differ():
    assert kind_of("sensor.power_room", "Cel") == kind_of("sensor.loft_temp_2") == "temperature"
    assert kind_of("sensor.temperature_probe_battery", "%") == "battery"
    assert len({kind_of("sensor.a"), kind_of("sensor.b"), kind_of("sensor.b", "%")}) == 3
