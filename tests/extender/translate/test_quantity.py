from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.translate.quantity import Overflow, millis, parse_quantity


@pytest.mark.parametrize(
    ("value", "spellings"),
    [
        (Fraction(1, 2), ["500m", "0.5", ".5", "+0.5", "5e-1", "500000u", "500000000n", 0.5]),
        (1000, ["1k", "1e3", "1E3", "1e+3", "1000.", "0.001M", " 1000 ", "01000", 1000, 1e3]),
        (3 * 2**29, ["1.5Gi", "1536Mi", "1572864Ki", "1610612736000m"]),
        (10**18, ["1E", "1e18", "1000P"]),
        (2**63 - 1, ["9223372036854775807"]),
        (0, ["0", "0Gi", "-0", "0e999999999"]),
        (Fraction(1, 10**9), ["0.1n", "1e-999999999"]),
        (-2000, ["-2k"]),
    ],
)
def test_spellings_agree(value, spellings):
    assert [parse_quantity(each) for each in spellings] == [value] * len(spellings)


@pytest.mark.parametrize(
    "value",
    [
        "",
        "Gi",
        ".",
        "1GB",
        "1K",
        "1gi",
        "1 Gi",
        "1,5",
        "1e",
        "1e1.5",
        "0x10",
        "\u0661",
        "1_000",
        "1" * 200,
        True,
        None,
        [],
        float("nan"),
        float("inf"),
    ],
)
def test_malformed_values_show_the_form(value):
    with pytest.raises(ValueError, match=r"is not a quantity; write it like"):
        parse_quantity(value)


@pytest.mark.parametrize(
    "value", ["8Ei", "9223372036854775808", "1e999999999", "-10E", 2**63, 1e30]
)
def test_overflow_is_an_error(value):
    with pytest.raises(Overflow):
        parse_quantity(value)


def test_millis_round_up_and_refuse_negatives():
    assert [millis("100u"), millis("1.0001"), millis("1Ki")] == [1, 1001, 1024000]
    with pytest.raises(ValueError, match="negative"):
        millis("-1n")


@given(
    st.integers(0, 10**6),
    st.integers(0, 999),
    st.sampled_from([("", 1), ("k", 1000), ("Ki", 1024), ("Gi", 2**30), ("m", Fraction(1, 1000))]),
)
def test_decimals_are_exact(whole, thousandths, unit):
    suffix, factor = unit
    value = (whole + Fraction(thousandths, 1000)) * factor
    assert parse_quantity(f"{whole}.{thousandths:03}{suffix}") == value


@given(st.text("0123456789.+-eEKMGikmnu ", max_size=25) | st.text() | st.floats() | st.integers())
def test_anything_is_read_within_64_bits_or_refused(value):
    try:
        quantity = parse_quantity(value)
    except ValueError:
        return
    assert abs(quantity) < 2**63
    assert (quantity * 10**9).denominator == 1
