description: The lab, with the carton and the filing cabinet moved.
extends: lab
scene: moderate
furniture:
  - {size: [0.6, 1.2, 0.74], position: [1.50, 3.06], heading_deg: 144, material: wood}
  - {size: [0.6, 1.2, 0.74], position: [5.27, 3.63], heading_deg: -45, material: wood}
  - {size: [0.6, 1.2, 0.74], position: [0.55, 5.20], heading_deg: 180, material: wood}
  - {size: [0.6, 1.2, 0.74], position: [5.45, 1.50], heading_deg: 0, material: wood}
  - {size: [0.42, 0.42, 0.45], position: [2.27, 2.5], heading_deg: 144}
  - {size: [0.42, 0.42, 0.45], position: [4.6, 4.3], heading_deg: -45}
  - {size: [0.42, 0.42, 0.45], position: [1.5, 5.2], heading_deg: 180}
  - {size: [0.42, 0.42, 0.45], position: [4.5, 1.5], heading_deg: 0}
  - {size: [0.5, 0.9, 1.4], position: [5.7, 5.3], material: metal}  # a filing cabinet
  - {size: [0.5, 0.4, 0.4], position: [5.5, 3.0], material: chipboard, thickness: 0.004, seat: false}  # a carton
