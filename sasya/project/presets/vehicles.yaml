# Road vehicles, a class a model or type. These keys replace those of params.yaml.

zero_shot:
  axes:
    view:
      min_confidence: 0.5
      values:
        front: [a photo of a vehicle seen from the front, the headlights and grille of a vehicle]
        side: [a photo of a vehicle seen from the side, a side view of a vehicle in profile]
        rear: [a photo of a vehicle seen from behind, the tail lights and back of a vehicle]
      unclear: [the interior of a vehicle, a close-up of an engine]
    color:
      min_confidence: 0.4
      values:
        red: [a red vehicle, a red car, a red truck]
        yellow: [a yellow vehicle, a yellow car, a yellow truck]
        green: [a green vehicle, a green car, a green truck]
        blue: [a blue vehicle, a blue car, a blue truck]
        white: [a white vehicle, a white car, a white truck]
        silver: [a silver vehicle, a silver car, a gray truck]
        black: [a black vehicle, a black car, a black truck]
      unclear: [a multicolored vehicle, a black and white photo of a vehicle]

off_topic:
  wanted:
    - a photo of a vehicle
    - a photo of a car
    - a photo of a truck
    - a photo of a bus or a van
    - a photo of a motorcycle
    - a blurry photo of a vehicle
  unwanted:
    label: [a page of text, a screenshot, a logo]
    person: [a photo of a person, a portrait of a face]
    animal: [a photo of an animal, a photo of a dog or a cat, a photo of a bird]
    plant: [a photo of a plant, a photo of a flower]
    place: [a photo of a building, a photo of a room, an empty road]

allocate:
  view_floor: 0.15
  color_floor: 0.08

traits:
  color_words:
    red: [maroon, burgundy]
    yellow: [gold]
    green: [olive]
    blue: [navy]
    white: [cream, pearl]
    silver: [gray, grey]
    black: [charcoal]
