"""An emulator of the YuMi's controller, backed by the twin. It shares no code with the driver that it tests."""
