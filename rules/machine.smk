# Every working rule takes the one `corewise_machine`, so they never overlap on a host, whatever
# --cores, --jobs or --max-threads say. Its scope is local: on a cluster each node has its own.
# A file lock inside the jobs keeps other checkouts out as well.

workflow.register_resource("corewise_machine", 1)


resource_scopes:
    corewise_machine="local",
