# No devices: captures= names what was recorded.
{}
