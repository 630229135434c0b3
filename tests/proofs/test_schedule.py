import pytest

from jaxfourier.proofs.schedule import late_share, share, share_of_look


def test_the_shares_of_any_number_of_claims_stay_within_delta():
    assert 0.0499 < sum(share(0.05, number) for number in range(9999)) < 0.05
    assert 2 * sum(share_of_look(0.05, look) for look in range(9999)) == pytest.approx(0.05 * (1 - 1e-4))
    assert share(0.05, 31) < late_share(0.05) < share(0.05, 29)
