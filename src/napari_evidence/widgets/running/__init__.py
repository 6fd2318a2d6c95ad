"""The work done off the main thread. It sees requests and arrays, never a widget or a layer."""
