export default function Members() {
  return <h1>members</h1>;
}
