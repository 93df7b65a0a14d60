name: slug
version: 1.0.0
description: Turn titles into slugs.
