import { useEffect, useEffectEvent, useState } from "react"

export const useNow = (everyMillis: number): number => {
  const [now, setNow] = useState(Date.now)
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), everyMillis)
    return () => clearInterval(timer)
  }, [everyMillis])
  return now
}

/** Text that outlasts a reload. If the storage is full, it lasts as long as its component. */
export const useStored = (storage: Storage, key: string): readonly [string, (text: string) => void] => {
  const [text, setText] = useState(() => storage.getItem(key) ?? "")
  const store = (next: string) => {
    setText(next)
    try {
      storage.setItem(key, next)
    } catch {
      storage.removeItem(key)
    }
  }
  return [text, store]
}

/** The key that was pressed, unless it was typed into a field or is part of one of the browser's shortcuts. */
export const shortcutOf = (event: KeyboardEvent): string => {
  const isTaken = event.target instanceof Element && event.target.closest("input, textarea, select, dialog")
  const hasModifier = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph")
  return isTaken || hasModifier ? "" : event.key
}

export const useWindowEvent = <Type extends keyof WindowEventMap>(
  type: Type,
  listener: (event: WindowEventMap[Type]) => unknown,
): void => {
  const onEvent = useEffectEvent(listener)
  useEffect(() => {
    addEventListener(type, onEvent)
    return () => removeEventListener(type, onEvent)
  }, [type])
}

export const useShortcuts = (actions: Readonly<Record<string, () => unknown>>): void =>
  useWindowEvent("keydown", (event) => {
    const action = actions[shortcutOf(event)]
    if (action === undefined) return
    event.preventDefault()
    action()
  })
