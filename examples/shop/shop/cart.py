from shop.money import price
from shop.shipping import shipping


def total(prices):
    goods = sum(prices)
    return price(goods + shipping(goods))
