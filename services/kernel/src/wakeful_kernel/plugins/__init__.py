"""Runs plugins as subprocesses. Each layer imports only those below it.

platform  puts the layers together, and serves them on the bus
install   finds, installs and configures plugins: a `Supervisor` for each decides which version serves
bridge    joins a plugin to the registry through its `PluginProxy`, and answers its requests
runtime   runs one version: a `Lifecycle` starts, stops and restarts its sandboxed `Instance`
"""
