name: js
version: 1.1.0
description: Run JavaScript for calculations and data work, and for calling other tools if you grant that.
