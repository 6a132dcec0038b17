"""One module for each model of device. `acquisition.catalogue` names them."""
