def shipping(cents):
    if cents >= 5000:
        return 0
    return 495
