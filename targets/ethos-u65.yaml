version: 1
name: ethos-u65
description: Arm Ethos-U65, through the Vela compiler, which holds it to the limits of the Ethos-U55
extends: ethos-u55
chip: ethos-u65-256
