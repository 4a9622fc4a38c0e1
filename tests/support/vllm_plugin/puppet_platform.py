"""A platform for vLLM, through its own extension point, with no kernels and no device."""


def register():
    return "puppet_platform.Puppet"


def __getattr__(name):
    """vLLM looks for platforms while it is being imported, so the class is made only once it is asked for."""
    if name != "Puppet":
        raise AttributeError(name)
    from vllm.platforms.interface import Platform, PlatformEnum

    class Puppet(Platform):
        _enum, device_name, device_type, dispatch_key = PlatformEnum.OOT, "cpu", "cpu", "CPU"

        @classmethod
        def check_and_update_config(cls, config):
            config.parallel_config.worker_cls = "puppet_worker.Worker"
            config.scheduler_config.async_scheduling = False
            config.cache_config.block_size = config.cache_config.block_size or 16

        get_device_name = classmethod(lambda cls, device_id=0: "puppet")
        get_device_total_memory = classmethod(lambda cls, device_id=0: 2**33)
        import_kernels = update_block_size_for_backend = classmethod(lambda cls, *arguments: None)
        supports_v1 = is_async_output_supported = classmethod(lambda cls, *arguments: True)

    Puppet.__qualname__ = "Puppet"
    globals()["Puppet"] = Puppet
    return Puppet
