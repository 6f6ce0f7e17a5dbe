"""The console: pages made on the server, each through the gate as its visitor."""

CONSOLE_PORT = 50080
