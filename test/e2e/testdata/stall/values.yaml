# The tag of each image.
web: good
agent: good
check: good
