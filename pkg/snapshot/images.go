package snapshot

import (
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// imageIndex holds the nodes that have pulled each recently asked-for image.
type imageIndex map[string]sets.Set[int]

const rememberedImages = 256

// NodesWithImage returns the positions of the nodes that have an image. Callers must not change the result.
func (s *Snapshot) NodesWithImage(image string) sets.Set[int] {
	nodes, known := s.images[image]
	if known {
		return nodes
	}
	for other := range s.images {
		if len(s.images) < rememberedImages {
			break
		}
		delete(s.images, other)
	}
	nodes = sets.New[int]()
	for position, node := range s.Nodes {
		if hasImage(node, image) {
			nodes.Insert(position)
		}
	}
	s.images[image] = nodes
	return nodes
}

func (x imageIndex) update(position int, node fwk.NodeInfo) {
	for image, nodes := range x {
		if hasImage(node, image) {
			nodes.Insert(position)
		} else {
			nodes.Delete(position)
		}
	}
}

func (x imageIndex) forget(position int) {
	for _, nodes := range x {
		nodes.Delete(position)
	}
}

func hasImage(node fwk.NodeInfo, image string) bool {
	states := node.GetImageStates()
	return len(states) > 0 && (states[image] != nil || states[image+":latest"] != nil)
}
