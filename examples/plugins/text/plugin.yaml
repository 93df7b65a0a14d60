name: text
version: 1.0.0
description: Count the words, lines and bytes of a text.
