import unittest

from slug import slugify


class Slugify(unittest.TestCase):
    def test_words_are_joined_by_one_hyphen(self) -> None:
        self.assertEqual(slugify("Fast, local & private"), "fast-local-private")

    def test_the_ends_have_no_hyphen(self) -> None:
        self.assertEqual(slugify("Hello, world!"), "hello-world")
