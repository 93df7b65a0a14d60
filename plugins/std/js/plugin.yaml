name: js
version: 1.0.0
description: Run JavaScript for calculations and data work, with no access to anything.
