# Birds, a class a species. These keys replace those of params.yaml.

zero_shot:
  axes:
    pose:
      min_confidence: 0.5
      values:
        perched:
          - a photo of a bird perched on a branch
          - a photo of a bird perched on a twig or a reed
          - a photo of a bird perched on a wire, a fence or a post
          - a photo of a bird perched on a bird feeder
          - a photo of a bird clinging to a tree trunk
        standing:
          - a photo of a bird standing on the ground
          - a photo of a bird walking in the grass
          - a photo of a bird standing on a rock
          - a photo of a water bird standing on the shore
        flying: [a photo of a bird in flight, a photo of a flying bird with its wings spread]
        swimming: [a photo of a bird swimming half submerged, a photo of a bird afloat on rippled water]
      unclear:
        - a close-up of a bird's head
        - a bird held in a person's hand
        - a seabird resting on its nest
    setting:
      min_confidence: 0.4
      values:
        vegetation:
          - a bird among green leaves
          - a bird among bare branches
          - a bird among reeds and tall plants
          - a bird on the bark of a tree
        ground: [a bird on a lawn, a bird on soil and dead leaves, a bird on rocks or sand, a bird on snow]
        water: [a bird on a lake, a bird by the sea, a bird wading in water]
        sky: [a bird against a clear blue sky, a bird against a cloudy sky]
        man-made: [a bird at a bird feeder, a bird on a railing or a fence, a bird on a pavement]
      unclear: [a bird held in a person's hand]

off_topic:
  wanted:
    - a photo of a bird
    - a photo of a bird in flight
    - a photo of a bird in a tree
    - a photo of a bird on the water
    - a photo of a bird at a feeder
    - a bird held in a person's hand
    - a flock of birds
  unwanted:
    label: [a page of text, a screenshot, a logo]
    map: [a map, a spectrogram, a chart or diagram]
    person: [a photo of a person, a portrait of a face]
    drawing: [a drawing, a painting, a cartoon]
    trace: [eggs in a nest, a single feather, footprints in sand]
    animal: [a photo of a mammal, a photo of an insect, a photo of a reptile]
    place: [an empty landscape, a photo of a building, a photo of a room]

allocate:
  pose_floor: 0.1
  setting_floor: 0.1

traits:
  color_words: {}
