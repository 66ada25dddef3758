from portal.conditions import bought, items, replied, tags, total
from portal.conditions.base import Condition
from portal.core.registry import Registry

CONDITIONS: Registry[Condition] = Registry(
    replied.UnlessReplied(),
    bought.UnlessBought(),
    items.ItemsContain(),
    items.ItemsLack(),
    total.TotalAtLeast(),
    total.TotalBelow(),
    tags.TagsAny(),
    tags.TagsNone(),
)
