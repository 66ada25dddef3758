from portal.providers import clients, http


def test_no_two_calls_share_a_client_and_the_last_one_back_is_lent_first():
    pool = clients.SharedClient(http.TIMEOUT)
    with pool.borrowed() as outer, pool.borrowed() as inner:
        assert outer is not inner
    with pool.borrowed() as first, pool.borrowed() as second:
        assert (first, second) == (outer, inner)


def test_the_clients_of_a_past_burst_are_closed(monkeypatch):
    pool = clients.SharedClient(http.TIMEOUT)
    with pool.borrowed() as outer, pool.borrowed() as inner:
        pass
    monkeypatch.setattr(clients, "KEEP_ALIVE_SECONDS", -1)
    with pool.borrowed() as kept:
        assert (kept, outer.is_closed, inner.is_closed) == (outer, False, True)
