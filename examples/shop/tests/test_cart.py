import unittest

from shop.cart import total


class Total(unittest.TestCase):
    def test_a_small_order_pays_for_shipping(self):
        self.assertEqual(total([1000, 520]), "20.15")
