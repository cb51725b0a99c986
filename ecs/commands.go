package ecs

import (
	"reflect"
	"unsafe"

	arche "github.com/mlange-42/arche/ecs"

	"github.com/archenet/archenet/internal/action"
	"github.com/archenet/archenet/internal/family"
	"github.com/archenet/archenet/internal/layout"
	"github.com/archenet/archenet/internal/mark"
	"github.com/archenet/archenet/internal/touch"
)

// Spawn is a spawn that a system has asked for.
//
// Internal: games do not need this. Use archenet.Commands.Spawn.
type Spawn struct {
	Source arche.Entity
	// Cause is the same on every side that runs this spawn. It is zero for one that no client can predict.
	Cause uint32
	Build func(e arche.Entity)
	// Actor is the player whose action asked for it, if one did.
	Actor PlayerID
	// Unowned is true if it takes nothing from its source.
	Unowned bool
}

// Authority carries out commands: for real on the server, as a prediction on a client.
//
// Internal: games do not need this.
type Authority interface {
	// Controls reports whether this side may change e.
	Controls(e arche.Entity) bool
	Spawn(Spawn)
	Remove(e arche.Entity)
}

type commandKind uint8

const (
	spawnCommand commandKind = iota
	removeCommand
	changeCommand
	teleportCommand
)

type command struct {
	kind   commandKind
	entity arche.Entity
	cause  uint32
	// stream is the random stream of the system that queued a spawn.
	stream uint64
	run    func(e arche.Entity)
	// actor is the player whose action asked for it, if one did. unowned is as in a [Spawn].
	actor   PlayerID
	unowned bool
}

// Commands is the resource through which shared systems change the world's structure. The changes apply after
// the tick's last system, on every side. On a client, a command about an entity that is only watched does nothing,
// unless [Commands.Touch] came first.
type Commands struct {
	world     *arche.World
	tick      *Tick
	directory *Directory
	authority Authority
	seed      uint64

	origin, press, owner arche.ID

	queue []command
	// applying is whether the queue is being carried out.
	applying bool
	actions  action.Tick

	family *family.Tree
	// newParents has the parents that the queue is to give, and removing is scratch.
	newParents map[arche.Entity]arche.Entity
	removing   []arche.Entity

	marked     []*mark.Type
	plainTypes map[reflect.Type]bool
	// sharedSystem numbers the running shared system from 1, and is zero otherwise. stream selects the running system's
	// random numbers.
	sharedSystem, stream uint64
	// version1Random is set by UseVersion1Random.
	version1Random bool
	// causeCounts counts this tick's spawns and events per cause, to tell them apart.
	causeCounts map[uint64]uint64

	events       map[reflect.Type]*eventType
	emitted      []Emitted
	emittedWords []uint64
}

// NewCommands returns the commands of a world that has a [Tick] resource.
//
// Internal: games do not need this.
func NewCommands(directory *Directory, registry *Registry) *Commands {
	w := directory.world
	return &Commands{
		world:       w,
		tick:        arche.GetResource[Tick](w),
		directory:   directory,
		origin:      arche.ComponentID[Origin](w),
		press:       arche.ComponentID[Press](w),
		owner:       arche.ComponentID[Owner](w),
		causeCounts: map[uint64]uint64{},
		events:      eventTypes(registry, directory),
		marked:      registry.Components(),
		family:      family.New(w, registry.Components()),
		newParents:  map[arche.Entity]arche.Entity{},
		plainTypes:  map[reflect.Type]bool{},
		actions: action.Tick{Types: registry.Actions(), Context: &layout.Context{FromWord: func(p unsafe.Pointer, word uint64) {
			*(*arche.Entity)(p) = directory.Resolve(word)
		}}},
	}
}

// ActionsOf returns the actions of the running tick.
//
// Internal: games do not need this. Use archenet.Actions.
func ActionsOf(c *Commands) *action.Tick { return &c.actions }

// Attach sets who carries the commands out, and the match's seed.
//
// Internal: games do not need this.
func Attach(c *Commands, authority Authority, seed uint64) { c.authority, c.seed = authority, seed }

// Spawn creates a networked entity and passes it to build, with the world unlocked. The entity has source's owner,
// and whoever predicts source predicts it too. With a zero source it has no owner, and only the server spawns it,
// unless that is done for an action: its player then predicts the entity until the server agrees, and watches it after.
func (c *Commands) Spawn(source arche.Entity, build func(e arche.Entity)) {
	c.spawn(source, build, false)
}

// SpawnUnowned is [Commands.Spawn] for an entity that belongs to the world. Whoever predicts source predicts it only until
// the server agrees, and then watches it under the same handle.
func (c *Commands) SpawnUnowned(source arche.Entity, build func(e arche.Entity)) {
	c.spawn(source, build, true)
}

func (c *Commands) spawn(source arche.Entity, build func(e arche.Entity), unowned bool) {
	c.add(command{
		kind: spawnCommand, entity: source, cause: c.nextCause(source, 0), stream: c.stream, run: build, unowned: unowned,
	})
}

func (c *Commands) add(cmd command) {
	cmd.actor = c.actor()
	c.queue = append(c.queue, cmd)
}

// Remove removes e and its children. A client keeps the handle and its local components until the server agrees.
func (c *Commands) Remove(e arche.Entity) {
	c.add(command{kind: removeCommand, entity: e})
}

// Teleport declares that e jumped on this tick, so that every view snaps to the new place instead of interpolating.
func (c *Commands) Teleport(e arche.Entity) {
	c.add(command{kind: teleportCommand, entity: e})
}

// Freeze adds [Frozen] to e.
func (c *Commands) Freeze(e arche.Entity) { Add(c, e, Frozen{}) }

// Thaw takes [Frozen] from e.
func (c *Commands) Thaw(e arche.Entity) { Drop[Frozen](c, e) }

// Alive is arche's Alive, but also false for an entity whose removal is predicted.
func (c *Commands) Alive(e arche.Entity) bool { return c.directory.Alive(e) }

// Add gives e the component, or overwrites the one that it has.
//
// Internal: games do not need this. Use archenet.Add.
func Add[T any](c *Commands, e arche.Entity, value T) {
	run := func(e arche.Entity) { Set(c.world, e, value) }
	c.add(command{kind: changeCommand, entity: e, run: run})
}

// Drop takes the component from e, if it has one.
//
// Internal: games do not need this. Use archenet.Drop.
func Drop[T any](c *Commands, e arche.Entity) {
	run := func(e arche.Entity) { Unset[T](c.world, e) }
	c.add(command{kind: changeCommand, entity: e, run: run})
}

// apply carries out the queued commands in order, removals last.
func (c *Commands) apply() {
	c.applying = true
	// A build function may queue more.
	for i := 0; i < len(c.queue); i++ {
		cmd := c.queue[i]
		if critic, listens := c.authority.(touch.Critic); listens && cmd.actor != 0 && cmd.kind != spawnCommand && c.Alive(cmd.entity) && !c.controls(cmd.entity) {
			critic.Untouched()
		}
		switch {
		case cmd.kind == spawnCommand:
			c.stream = buildStreams | cmd.stream
			c.authority.Spawn(Spawn{Source: cmd.entity, Cause: cmd.cause, Build: cmd.run, Actor: cmd.actor, Unowned: cmd.unowned})
			c.stream = 0
		case cmd.kind == removeCommand || !c.controls(cmd.entity):
		case cmd.kind == teleportCommand:
			Ensure[Teleports](c.world, cmd.entity).Count++
		default:
			cmd.run(cmd.entity)
		}
	}
	for _, cmd := range c.queue {
		if cmd.kind == removeCommand {
			c.removeWithChildren(cmd.entity)
		}
	}
	Discard(c)
}

func (c *Commands) controls(e arche.Entity) bool { return c.Alive(e) && c.authority.Controls(e) }

// Discard drops the queued commands without applying them, as a blend's projection needs.
//
// Internal: games do not need this.
func Discard(c *Commands) {
	clear(c.queue)
	c.queue, c.applying = c.queue[:0], false
	clear(c.causeCounts)
	clear(c.newParents)
}
