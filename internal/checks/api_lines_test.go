package checks

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// lines describes the public API as it is now, in the full form.
func (l *library) lines() (lines []string) {
	constructed := l.returnedByPointer()
	for _, object := range l.public {
		var descriptions []string
		switch object := object.(type) {
		case *types.Const:
			descriptions = []string{fmt.Sprintf(" const %s = %v", l.spell(object.Type()), object.Val())}
		case *types.TypeName:
			descriptions = l.describeType(object, constructed[l.definition(object)])
		default:
			descriptions = []string{" " + l.spell(object.Type())}
		}
		for _, description := range descriptions {
			lines = append(lines, shortName(object)+description)
		}
	}
	slices.Sort(lines)
	return lines
}

// spell writes a type without the names of parameters, which no program depends on.
func (l *library) spell(t types.Type) string {
	signature, isFunc := t.(*types.Signature)
	if !isFunc {
		return types.TypeString(t, l.qualify)
	}
	list := func(tuple *types.Tuple) string {
		var parts []string
		for v := range tuple.Variables() {
			parts = append(parts, l.spell(v.Type()))
		}
		return strings.Join(parts, ", ")
	}
	parameters := list(signature.Params())
	if signature.Variadic() {
		parameters += "..."
	}
	return fmt.Sprintf("func%s(%s) (%s)", l.typeParameters(signature.TypeParams()), parameters, list(signature.Results()))
}

func (l *library) typeParameters(list *types.TypeParamList) (spelt string) {
	for p := range list.TypeParams() {
		spelt += fmt.Sprintf("[%v %s]", p, l.spell(p.Constraint()))
	}
	return spelt
}

func (l *library) describeType(name *types.TypeName, constructed bool) (lines []string) {
	t := types.Unalias(name.Type())
	head := " type"
	if generic, ok := name.Type().(interface{ TypeParams() *types.TypeParamList }); ok {
		head += l.typeParameters(generic.TypeParams())
	}
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		head += " struct"
		lines = l.describeFields(t, constructed)
	case *types.Interface:
		// A new method would break whatever implements it.
		head += fmt.Sprintf(" interface of %d", underlying.NumMethods())
	default:
		head += " " + l.spell(underlying)
	}
	for _, method := range exportedMethods(t) {
		lines = append(lines, "."+method.Obj().Name()+" "+l.spell(method.Type()))
	}
	for _, other := range l.publicNamesOf(name) {
		if shortName(other) > shortName(name) {
			lines = append(lines, " same as "+shortName(other))
		}
	}
	return append(lines, head)
}

// exportedMethods includes the promoted ones, and those with a pointer receiver.
func exportedMethods(t types.Type) []*types.Selection {
	if !types.IsInterface(t) {
		t = types.NewPointer(t)
	}
	return slices.DeleteFunc(slices.Collect(types.NewMethodSet(t).Methods()), func(method *types.Selection) bool { return !method.Obj().Exported() })
}

// describeFields lists the exported fields that a selector reaches. A struct literal cannot set a promoted
// field, so moving a field into an embedded struct is a break, unless the library constructs the type.
func (l *library) describeFields(t types.Type, constructed bool) (lines []string) {
	seen := map[*types.Struct]bool{}
	var visit func(part types.Type)
	visit = func(part types.Type) {
		if pointer, ok := part.Underlying().(*types.Pointer); ok {
			part = pointer.Elem()
		}
		fields, isStruct := part.Underlying().(*types.Struct)
		if !isStruct || seen[fields] {
			return
		}
		seen[fields] = true
		for i := range fields.NumFields() {
			field := fields.Field(i)
			if field.Embedded() {
				visit(field.Type())
			}
			selected, path, _ := types.LookupFieldOrMethod(t, true, field.Pkg(), field.Name())
			if !field.Exported() || selected != types.Object(field) {
				continue
			}
			kind := "field"
			if len(path) > 1 && !constructed {
				kind = "promoted field"
			}
			lines = append(lines, strings.TrimRight(fmt.Sprintf(".%s %s %s %s", field.Name(), kind, l.spell(field.Type()), fields.Tag(i)), " "))
		}
	}
	visit(t)
	return lines
}

// returnedByPointer returns the definitions of the types that the library constructs: a public function or method returns a pointer to each.
func (l *library) returnedByPointer() map[string]bool {
	found := map[string]bool{}
	addResults := func(t types.Type) {
		signature, isFunc := t.(*types.Signature)
		if !isFunc {
			return
		}
		for result := range signature.Results().Variables() {
			if pointer, ok := result.Type().(*types.Pointer); ok {
				if named, ok := types.Unalias(pointer.Elem()).(*types.Named); ok {
					found[l.fullName(named.Obj())] = true
				}
			}
		}
	}
	for _, object := range l.public {
		addResults(object.Type())
		for _, method := range exportedMethods(object.Type()) {
			addResults(method.Type())
		}
	}
	return found
}
