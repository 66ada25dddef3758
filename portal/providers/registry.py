from portal.core.registry import Registry
from portal.providers.base import Provider
from portal.providers.evolution import EvolutionProvider
from portal.providers.meta import MetaProvider
from portal.providers.sandbox import SandboxProvider

PROVIDERS: Registry[Provider] = Registry(
    SandboxProvider(),
    MetaProvider(),
    EvolutionProvider(),
)
