import unittest

from shop.money import price


class Price(unittest.TestCase):
    def test_cents_have_two_digits(self):
        self.assertEqual(price(1205), "12.05")
