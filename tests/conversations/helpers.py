from portal.accounts.models import Affiliation, User
from portal.whatsapp_inbound.models import Thread
from tests.support.browser import PASSWORD, Visitor, words
from tests.whatsapp_inbound.hooks import batch, change, meta_message, post, upsert


def colleague(shop, name, role="staff"):
    email = f"{name.split()[0].lower()}@{shop.slug}.example.com"
    shop.provision(users=[{"email": email, "name": name, "role": role, "password": PASSWORD}])
    visitor = Visitor(shop.app, email)
    visitor.email, visitor.id = email, shop.one(Affiliation, Affiliation.user.has(User.email == email)).id
    return visitor


def says(shop, text="Oi", who=1, **more):
    """Through the webhook of the shop's provider."""
    number = f"554199999{who:04}"
    if shop.setup["senders"][0]["provider"] == "meta":
        post(shop, batch(change(messages=[meta_message(text, number, **more)])))
    else:
        post(shop, upsert(text, f"{number}@s.whatsapp.net", **more))


def path_of(shop, index=-1):
    return f"/conversations/{shop.all(Thread)[index].id}"


def listed(visitor, which="waiting"):
    return words(visitor.get(f"/conversations?list={which}"))


def thread_text(visitor, path):
    return words(visitor.get(path)).partition("Número: ")[2]


def poll(visitor, path, version=""):
    return visitor.client.get(path, headers={"X-Requested-With": "fetch", "X-Shown-Version": version}).json
