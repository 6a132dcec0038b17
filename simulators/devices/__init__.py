"""One simulator for each driver, behind the device's own protocol."""
