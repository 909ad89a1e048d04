description: A room like the lab, with other walls and furniture.
extends: lab
scene: other-room
room: {size: [6.2, 6.9, 2.8], material: plasterboard, thickness: 0.025, floor: {material: concrete}, seed: 1}
furniture:
  - {size: [0.6, 1.2, 0.74], position: [1.43, 2.95], heading_deg: 144, material: chipboard}
  - {size: [0.6, 1.2, 0.74], position: [5.36, 3.73], heading_deg: -45, material: chipboard}
  - {size: [0.6, 1.2, 0.74], position: [0.56, 5.07], heading_deg: 180, material: chipboard}
  - {size: [0.6, 1.2, 0.74], position: [5.44, 1.63], heading_deg: 0, material: chipboard}
  - {size: [0.42, 0.42, 0.45], position: [2.27, 2.5], heading_deg: 144}
  - {size: [0.42, 0.42, 0.45], position: [4.6, 4.3], heading_deg: -45}
  - {size: [0.42, 0.42, 0.45], position: [1.5, 5.2], heading_deg: 180}
  - {size: [0.42, 0.42, 0.45], position: [4.5, 1.5], heading_deg: 0}
  - {size: [0.5, 0.9, 1.4], position: [3.0, 0.6], material: metal}  # a filing cabinet
  - {size: [0.5, 0.4, 0.4], position: [0.4, 3.0], material: chipboard, thickness: 0.004, seat: false}  # a carton
