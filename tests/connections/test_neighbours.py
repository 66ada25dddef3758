from unittest import mock

from portal.connections import neighbours


def test_bulk_work_rests_only_while_another_organization_is_getting_events(shop, new_shop, clock, monkeypatch):
    other, time = new_shop(), mock.Mock(monotonic=mock.Mock(side_effect=(step / 8 for step in range(99))))
    monkeypatch.setattr(neighbours, "time", time)
    pauses = neighbours.Pauses()
    shop.accept()
    pauses.after_batch(shop.id)
    other.accept()
    pauses.after_batch(shop.id)
    clock.shift(10)
    pauses.after_batch(shop.id)
    assert time.sleep.call_args_list == [mock.call(0.25)]
