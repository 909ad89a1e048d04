description: The lab, with the access point outside in the corridor. 60 GHz does not get in.
extends: lab
scene: lab-outside
radios:
  wifi: {tx: {position: [-1.2, 2.0, 2.2]}}
  mmwave: null
