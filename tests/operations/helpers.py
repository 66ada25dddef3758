"""Prometheus's side of /metrics."""

from prometheus_client.parser import text_string_to_metric_families

TOKEN = "a token for the scraper"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def samples(text):
    families = text_string_to_metric_families(text)
    return {
        (each.name.removeprefix("jornadas_"), *each.labels.values()): each.value for f in families for each in f.samples
    }
