version: 1
adapters:
  scratch: ./scratch.mjs
lanes:
  scratch: { type: scratch }
